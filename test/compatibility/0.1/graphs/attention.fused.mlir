module {
  func.func @main(%arg0: tensor<32x16xf32> {graph.name = "q"}, %arg1: tensor<32x16xf32> {graph.name = "k"}, %arg2: tensor<32x16xf32> {graph.name = "v"}, %arg3: tensor<32x32xf32> {graph.name = "factors"}) -> (tensor<32x16xf32> {graph.name = "banded"}, tensor<32x1xf32> {graph.name = "max"}, tensor<32x1xf32> {graph.name = "sum"}, tensor<32x16xf32> {graph.name = "scaled"}) {
    %0:3 = graph.fusion (%arg1, %arg0, %arg2) {schedules = [#graph.schedule<tile = [32, 16, 32], warps = [2, 1], stages = 3>]} : (tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x16xf32>) -> (tensor<32x1xf32>, tensor<32x1xf32>, tensor<32x16xf32>) {
    ^bb0(%arg4: tensor<32x16xf32>, %arg5: tensor<32x16xf32>, %arg6: tensor<32x16xf32>):
      %2 = graph.transpose %arg4 [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
      %3 = graph.matmul tf32 %arg5, %2 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
      %4 = graph.attention tf32 %3, %arg6 first <(d0: 32) -> max(d0 - 7, 0)> last <(d0: 32) -> d0> zero masked : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
      %5 = graph.softmax_statistic max %4 : tensor<32x16xf32> -> tensor<32x1xf32>
      %6 = graph.softmax_statistic sum %4 : tensor<32x16xf32> -> tensor<32x1xf32>
      graph.yield %6, %5, %4 : tensor<32x1xf32>, tensor<32x1xf32>, tensor<32x16xf32>
    }
    %1 = graph.fusion (%arg2, %arg0, %arg1, %arg3) {schedules = [#graph.schedule<tile = [32, 16, 32], warps = [2, 1], stages = 3>]} : (tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x32xf32>) -> tensor<32x16xf32> {
    ^bb0(%arg4: tensor<32x16xf32>, %arg5: tensor<32x16xf32>, %arg6: tensor<32x16xf32>, %arg7: tensor<32x32xf32>):
      %2 = graph.transpose %arg4 [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
      %3 = graph.matmul tf32 %arg5, %2 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
      %4 = graph.attention tf32 %3, %arg6 zero invalid times %arg7 of tensor<32x32xf32> : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
      graph.yield %4 : tensor<32x16xf32>
    }
    return %0#2, %0#1, %0#0, %1 : tensor<32x16xf32>, tensor<32x1xf32>, tensor<32x1xf32>, tensor<32x16xf32>
  }
}
