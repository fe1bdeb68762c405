# A local costmap for nav2, fed by the node in the namespace /stereo.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      rolling_window: true
      width: 12
      height: 12
      resolution: 0.05
      robot_radius: 0.35
      update_frequency: 10.0
      publish_frequency: 2.0
      # Ground that was never seen stays unknown.
      track_unknown_space: true
      plugins: [obstacle_layer, line_layer, inflation_layer]

      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        observation_sources: obstacles seen_ground
        # An infinite range says nothing about the ground beyond what was seen, so the scan only marks.
        obstacles:
          topic: /stereo/ground/scan
          data_type: LaserScan
          marking: true
          clearing: false
          inf_is_valid: false
          obstacle_max_range: 6.0
          min_obstacle_height: -1.0
          max_obstacle_height: 1.0
        seen_ground:
          topic: /stereo/ground/seen
          data_type: PointCloud2
          marking: false
          clearing: true
          # Set this to where the ground comes into the camera's view.
          raytrace_min_range: 1.0
          raytrace_max_range: 6.0
          min_obstacle_height: -1.0
          max_obstacle_height: 1.0

      # Lines mark and never clear. They need a layer of their own: rays that clear the ground pass over them.
      line_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        footprint_clearing_enabled: false
        combination_method: 1
        observation_sources: lines
        lines:
          topic: /stereo/ground/lines
          data_type: PointCloud2
          marking: true
          clearing: false
          obstacle_max_range: 6.0
          min_obstacle_height: -1.0
          max_obstacle_height: 1.0

      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.6
        cost_scaling_factor: 3.0
