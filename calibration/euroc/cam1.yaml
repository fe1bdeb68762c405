sensor_type: camera
T_BS:
  rows: 4
  cols: 4
  data: [0.99998, 0.00198798, 0.00600394, 0.12000261, -0.00201198, 0.99999, 0.00399396, -0.00073744, -0.00599594, -0.00400596, 0.999974, 0.00028246, 0.0, 0.0, 0.0, 1.0]
resolution: [1280, 720]
camera_model: pinhole
intrinsics: [700.25, 699.5, 636.5, 363.75]
distortion_model: radial-tangential
distortion_coefficients: [-0.168, 0.024, -0.0002, 0.0005]
