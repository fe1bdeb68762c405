sensor_type: camera
T_BS:
  rows: 4
  cols: 4
  data: [1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0]
resolution: [1280, 720]
camera_model: pinhole
intrinsics: [702.5, 701.75, 641.25, 358.5]
distortion_model: radial-tangential
distortion_coefficients: [-0.17, 0.026, 0.0004, -0.0003]
