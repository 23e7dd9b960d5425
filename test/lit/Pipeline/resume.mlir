// Each stage's text holds all that the later passes need.

// RUN: split-file %s %t
// DEFINE: %{resume} = sh %S/Inputs/resume.sh %t/stage

// RUN: %{resume} %{root}/examples/feed_forward.mlir sm_80
// RUN: %{resume} %{root}/examples/feed_forward.mlir sm_86 --dim tokens=100
// RUN: %{resume} %{root}/examples/feed_forward.mlir sm_90a
// RUN: grep wgmma %t/stage.ptx

//--- deep.mlir
// RUN: %{resume} %t/deep.mlir sm_80
// RUN: grep _merge %t/stage.ptx
!y = tensor<16x24xbf16>
func.func @main(%a: tensor<16x16384xbf16>, %b: tensor<16384x24xbf16>) -> !y {
  %0 = graph.matmul %a, %b : tensor<16x16384xbf16>, tensor<16384x24xbf16> -> !y
  %y = graph.tanh %0 : !y
  return %y : !y
}

//--- f32.mlir
// RUN: %{resume} %t/f32.mlir sm_89
// RUN: %{resume} %t/f32.mlir sm_80 --precision tf32
!y = tensor<3x33x2xf32>
func.func @main(%a: tensor<3x33x47xf32>, %b: tensor<3x47x2xf32>) -> !y {
  %0 = graph.matmul %a, %b : tensor<3x33x47xf32>, tensor<3x47x2xf32> -> !y
  %weights = graph.constant dense<[0.1, -2.5]> : tensor<2xf32>
  %1 = graph.broadcast %weights : tensor<2xf32> -> !y
  %y = graph.mul %0, %1 : !y
  return %y : !y
}

//--- symbolic-views.mlir
// RUN: %{resume} %t/symbolic-views.mlir sm_80
!x = tensor<?x?x6xf16, #graph.dims<batch, "sequence length">>
!t = tensor<6x?x?xf16, #graph.dims<"sequence length", batch>>
!r = tensor<?x?xf16, #graph.dims<3 * batch, 2 * "sequence length">>
!y = tensor<?x?xf16, #graph.dims<3 * batch, 4 * "sequence length">>
func.func @main(%x: !x) -> !y {
  %0 = graph.transpose %x [2, 1, 0] : !x -> !t
  %1 = graph.reshape %0 : !t -> !r
  %2 = graph.neg %1 : !r
  %y = graph.concat %1, %2 along 1 : !r, !r -> !y
  return %y : !y
}

//--- long_rows.mlir
// The warps' sums meet in a ring too small for most swizzles.
// RUN: %{resume} %t/long_rows.mlir sm_80
func.func @main(%x: tensor<3x4096xf32>) -> tensor<3x1xf32> {
  %y = graph.reduce sum %x [1] : tensor<3x4096xf32> -> tensor<3x1xf32>
  return %y : tensor<3x1xf32>
}
