module {
  func.func @main(%arg0: tensor<32x16xf32> {graph.name = "q"}, %arg1: tensor<32x16xf32> {graph.name = "k"}, %arg2: tensor<32x16xf32> {graph.name = "v"}, %arg3: tensor<32x32xf32> {graph.name = "factors"}) -> (tensor<32x16xf32> {graph.name = "banded"}, tensor<32x1xf32> {graph.name = "max"}, tensor<32x1xf32> {graph.name = "sum"}, tensor<32x16xf32> {graph.name = "scaled"}) {
    %0 = graph.transpose %arg1 [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
    %1 = graph.matmul tf32 %arg0, %0 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
    %2 = graph.attention tf32 %1, %arg2 first <(d0: 32) -> max(d0 - 7, 0)> last <(d0: 32) -> d0> zero masked : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
    %3 = graph.softmax_statistic max %2 : tensor<32x16xf32> -> tensor<32x1xf32>
    %4 = graph.softmax_statistic sum %2 : tensor<32x16xf32> -> tensor<32x1xf32>
    %5 = graph.transpose %arg2 [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
    %6 = graph.matmul tf32 %arg0, %5 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
    %7 = graph.attention tf32 %6, %arg1 zero invalid times %arg3 of tensor<32x32xf32> : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
    return %2, %3, %4, %7 : tensor<32x16xf32>, tensor<32x1xf32>, tensor<32x1xf32>, tensor<32x16xf32>
  }
}
