cam0:
  camera_model: pinhole
  intrinsics: [702.5, 701.75, 641.25, 358.5]
  distortion_model: radtan
  distortion_coeffs: [-0.17, 0.026, 0.0004, -0.0003]
  resolution: [1280, 720]
cam1:
  T_cn_cnm1:
  - [0.99998, -0.00201198, -0.00599594, -0.12]
  - [0.00198798, 0.99999, -0.00400596, 0.0005]
  - [0.00600394, 0.00399396, 0.999974, -0.001]
  - [0.0, 0.0, 0.0, 1.0]
  camera_model: pinhole
  intrinsics: [700.25, 699.5, 636.5, 363.75]
  distortion_model: radtan
  distortion_coeffs: [-0.168, 0.024, -0.0002, 0.0005]
  resolution: [1280, 720]
