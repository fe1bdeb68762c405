<?xml version="1.0"?>
<opencv_storage>
<image_width>1280</image_width>
<image_height>720</image_height>
<M1 type_id="opencv-matrix">
  <rows>3</rows>
  <cols>3</cols>
  <dt>d</dt>
  <data>
    702.5 0. 641.25 0. 701.75 358.5 0. 0. 1.</data></M1>
<D1 type_id="opencv-matrix">
  <rows>1</rows>
  <cols>5</cols>
  <dt>d</dt>
  <data>
    -0.17000000000000001 0.025999999999999999 0.00040000000000000002
    -0.00029999999999999997 0.</data></D1>
<M2 type_id="opencv-matrix">
  <rows>3</rows>
  <cols>3</cols>
  <dt>d</dt>
  <data>
    700.25 0. 636.5 0. 699.5 363.75 0. 0. 1.</data></M2>
<D2 type_id="opencv-matrix">
  <rows>1</rows>
  <cols>5</cols>
  <dt>d</dt>
  <data>
    -0.16800000000000001 0.024 -0.00020000000000000001
    0.00050000000000000001 0.</data></D2>
<R type_id="opencv-matrix">
  <rows>3</rows>
  <cols>3</cols>
  <dt>d</dt>
  <data>
    0.99998000009333321 -0.0020119812773856929 -0.0059959440188234354
    0.0019879813893855071 0.99999000004666661 -0.0040059626387712469
    0.0060039439814901646 0.0039939626947711531 0.99997400012133308</data></R>
<T type_id="opencv-matrix">
  <rows>3</rows>
  <cols>1</cols>
  <dt>d</dt>
  <data>
    -0.12 0.00050000000000000001 -0.001</data></T>
</opencv_storage>
