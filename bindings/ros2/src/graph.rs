//! The node's place in the ROS graph: its participant, topics and parameter services.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context as _, Result, anyhow};
use ros2_client::dds::rustdds::policy::ResourceLimits;
use ros2_client::dds::rustdds::{
    DomainParticipant, DomainParticipantBuilder, QosPolicies, QosPolicyBuilder, Topic, TopicKind,
};
use ros2_client::qos::{History, WhenFull};
use ros2_client::{
    Context, MessageTypeName, Name, Node, NodeName, NodeOptions, Publisher, QosProfile, Subscription,
};
use vergence::ros::{Definition, Kind, Message};

use crate::arguments::Arguments;
use crate::parameters::Parameters;
use crate::stereo::check_settings;

/// Higher domains would need ports beyond 65535.
const LAST_DOMAIN: u16 = 232;
const SENSOR_DATA_DEPTH: u8 = 5;

/// How many messages a publisher keeps for reliable subscribers that lag. RustDDS's own limit would let
/// one such subscriber fill the memory with images. When the window is full, nobody gets new messages.
pub const IMAGE_WINDOW: i32 = 4;
/// For small messages it outlasts the lease of a subscriber that has hung, so that the others notice nothing.
pub const SMALL_WINDOW: i32 = 2000;

pub struct Graph {
    pub node: Node,
    participant: DomainParticipant,
}

/// The parameters as `ros2 param set` has left them.
#[derive(Clone)]
pub struct Current(Arc<Mutex<Parameters>>);

impl Current {
    pub fn get(&self) -> Parameters {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Joins the domain that the environment names.
pub fn join(arguments: &Arguments, parameters: &Parameters) -> Result<(Graph, Current)> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let domain =
        match variable("ROS_DOMAIN_ID").trim() {
            "" => 0,
            text => text.parse().ok().filter(|&domain| domain <= LAST_DOMAIN).with_context(|| {
                format!("ROS_DOMAIN_ID is {text:?}; give a number from 0 to {LAST_DOMAIN}")
            })?,
        };
    let mut participant = DomainParticipantBuilder::new(domain);
    if variable("ROS_LOCALHOST_ONLY") == "1"
        || matches!(&*variable("ROS_AUTOMATIC_DISCOVERY_RANGE"), "LOCALHOST" | "OFF")
    {
        participant = participant.with_only_networks([Ipv4Addr::LOCALHOST]);
    }
    let name = NodeName::new(&arguments.namespace, &arguments.name).with_context(|| {
        format!("{:?} in {:?} is no valid node name", arguments.name, arguments.namespace)
    })?;
    let participant = participant.build().context("cannot join the DDS domain")?;
    let context = Context::from_domain_participant(participant.clone())?;
    let current = Current(Arc::new(Mutex::new(parameters.clone())));
    let node = context
        .new_node(name, options(&current))
        .map_err(|error| anyhow!("cannot make the node: {error}"))?;
    Ok((Graph { node, participant }, current))
}

fn options(current: &Current) -> NodeOptions {
    let (for_check, for_change) = (current.clone(), current.clone());
    // Settings that a preset decides have no value to declare, so the validator judges the names.
    let options = NodeOptions::new()
        .allow_undeclared_parameters(true)
        .parameter_validator(Box::new(move |name, value| {
            let before = for_check.get();
            let check =
                |after: Parameters| if after == before { Ok(()) } else { check_settings(&after.settings) };
            before.changed(name, value).and_then(check).map_err(|error| format!("{error:#}"))
        }))
        .parameter_set_action(Box::new(move |name, value| {
            let mut parameters = for_change.0.lock().unwrap_or_else(PoisonError::into_inner);
            *parameters = parameters.changed(name, value).map_err(|error| format!("{error:#}"))?;
            Ok(())
        }));
    current.get().declared().fold(options, |options, (name, value)| options.declare_parameter(&name, value))
}

impl Graph {
    /// Made through DDS itself, since ROS's profiles have no limit on the messages that are kept.
    fn topic(&self, name: &str, type_name: &str, qos: QosProfile, most: i32) -> Result<Topic> {
        Name::parse(name).with_context(|| format!("{name:?} is no valid topic name"))?;
        let (package, message) = type_name.split_once('/').unwrap_or_default();
        let dds_type = MessageTypeName::new(package, message).dds_msg_type();
        let limits = ResourceLimits { max_samples: most, max_instances: 1, max_samples_per_instance: most };
        let qos = QosPolicies::from(qos).modify_by(&QosPolicyBuilder::new().resource_limits(limits).build());
        Ok(self.participant.create_topic(format!("rt{name}"), dds_type, &qos, TopicKind::NoKey)?)
    }

    /// Subscribes with the sensor-data profile, as REP 2003 asks, or else reliably.
    pub fn subscribe<M: Definition + 'static>(
        &mut self,
        name: &str,
        is_reliable: bool,
    ) -> Result<Subscription<M>> {
        let qos = profile(is_reliable).history(History::KeepLast { depth: SENSOR_DATA_DEPTH.into() });
        let topic = self.topic(name, M::NAME, qos, SENSOR_DATA_DEPTH.into())?;
        Ok(self.node.create_subscription(&topic, None)?)
    }

    /// A reliable publisher serves sensor-data subscribers too. It never waits for a slow one.
    pub fn advertise(
        &mut self,
        name: &str,
        kind: Kind,
        is_reliable: bool,
        window: i32,
    ) -> Result<Publisher<Message>> {
        let topic = self.topic(name, kind.name, profile(is_reliable), window)?;
        Ok(self.node.create_publisher(&topic, None)?)
    }
}

fn profile(is_reliable: bool) -> QosProfile {
    let sensor_data = QosProfile::subscription_default();
    if is_reliable { sensor_data.reliability_reliable(WhenFull::Fail) } else { sensor_data }
}
