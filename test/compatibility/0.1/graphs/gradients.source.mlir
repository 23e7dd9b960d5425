func.func @main(%q: tensor<32x16xf32> {graph.name = "q", graph.grad}, %k: tensor<32x16xf32> {graph.name = "k", graph.grad}, %v: tensor<32x16xf32> {graph.name = "v", graph.grad}) -> (tensor<32x16xf32> {graph.name = "y"})  {
  %kt = graph.transpose %k [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
  %s = graph.matmul tf32 %q, %kt : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
  %y = graph.attention tf32 %s, %v last <(d0: 32) -> d0> : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
  return %y : tensor<32x16xf32>
}
