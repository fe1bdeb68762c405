%YAML:1.0
File.version: "1.0"
Camera.type: "PinHole"
Camera1.fx: 702.5
Camera1.fy: 701.75
Camera1.cx: 641.25
Camera1.cy: 358.5
Camera1.k1: -0.17
Camera1.k2: 0.026
Camera1.p1: 0.0004
Camera1.p2: -0.0003
Camera2.fx: 700.25
Camera2.fy: 699.5
Camera2.cx: 636.5
Camera2.cy: 363.75
Camera2.k1: -0.168
Camera2.k2: 0.024
Camera2.p1: -0.0002
Camera2.p2: 0.0005
Camera.width: 1280
Camera.height: 720
Stereo.T_c1_c2: !!opencv-matrix
  dt: d
  rows: 4
  cols: 4
  data: [0.99998, 0.00198798, 0.00600394, 0.12000261, -0.00201198, 0.99999, 0.00399396, -0.00073744, -0.00599594, -0.00400596, 0.999974, 0.00028246, 0.0, 0.0, 0.0, 1.0]
