// y = relu(x w + bias): one matmul, with an epilogue.

!x = tensor<128x256xf16>
!w = tensor<256x128xf16>
!y = tensor<128x128xf16>

func.func @main(%x: !x {graph.name = "x"}, %w: !w {graph.name = "w"},
                %bias: tensor<128xf16> {graph.name = "bias"}) -> (!y {graph.name = "y"}) {
  %sums = graph.matmul %x, %w : !x, !w -> !y
  %biases = graph.broadcast %bias : tensor<128xf16> -> !y
  %biased = graph.add %sums, %biases : !y
  %zeros = graph.constant dense<0.0> : !y
  %y = graph.max %biased, %zeros : !y
  return %y : !y
}
