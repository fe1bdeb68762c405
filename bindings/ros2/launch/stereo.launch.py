"""Starts the node where stereo_image_proc.launch.py would start its own, with the same main arguments."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

ARGUMENTS = {
    "namespace": ("", "The namespace of the stereo camera"),
    "left_namespace": ("left", "The left camera's namespace, within it"),
    "right_namespace": ("right", "The right camera's namespace, within it"),
    "launch_image_proc": ("True", "True takes image_raw and rectifies it; False takes image_rect"),
    "approximate_sync": ("False", "Pair images whose stamps differ a little"),
    "disparity_range": ("128", "How many disparities to search"),
    "min_disparity": ("0", "The smallest disparity to search"),
    "use_color": ("True", "Give points2 the left image's colors"),
    "params_file": ("", "A YAML file of further parameters, which override these"),
}


def nodes(context: LaunchContext) -> list[Node]:
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    is_true = {name: text.lower() in ("true", "1") for name, text in given.items()}
    parameters = {
        "rectified": not is_true["launch_image_proc"],
        "approximate_sync": is_true["approximate_sync"],
        "use_color": is_true["use_color"],
        "disparity_range": int(given["disparity_range"]),
        "min_disparity": int(given["min_disparity"]),
    }
    remappings = [
        (f"{side}/{topic}", f"{given[f'{side}_namespace']}/{topic}")
        for side in ("left", "right")
        for topic in ("image_raw", "image_rect", "camera_info")
    ]
    files = [given["params_file"]] if given["params_file"] else []
    # With no package, the executable is looked for on PATH, where `cargo install` puts it.
    return [
        Node(
            executable="vergence-ros2",
            name="vergence",
            namespace=given["namespace"],
            parameters=[parameters, *files],
            remappings=remappings,
            output="screen",
        )
    ]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
