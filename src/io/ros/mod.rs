//! ROS messages and bags.
