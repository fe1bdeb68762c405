image_width: 1280
image_height: 720
camera_name: right
camera_matrix:
  rows: 3
  cols: 3
  data: [700.25, 0.0, 636.5, 0.0, 699.5, 363.75, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.168, 0.024, -0.0002, 0.0005, 0.0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [0.9999566, -0.00416649, 0.00833297, 0.00414972, 0.99998933, 0.0020277, -0.00834133, -0.00199303, 0.99996322]
projection_matrix:
  rows: 3
  cols: 4
  data: [672.10523986, 0.0, 629.98498535, -80.65612926, 0.0, 672.10523986, 362.17459488, 0.0, 0.0, 0.0, 1.0, 0.0]
