image_width: 1280
image_height: 720
camera_name: left
camera_matrix:
  rows: 3
  cols: 3
  data: [702.5, 0.0, 641.25, 0.0, 701.75, 358.5, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.17, 0.026, 0.0004, -0.0003, 0.0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [0.99997835, -0.00614506, 0.00235376, 0.00614978, 0.99997908, -0.00200316, -0.0023414, 0.00201759, 0.99999522]
projection_matrix:
  rows: 3
  cols: 4
  data: [672.10523986, 0.0, 629.98498535, 0.0, 0.0, 672.10523986, 362.17459488, 0.0, 0.0, 0.0, 1.0, 0.0]
