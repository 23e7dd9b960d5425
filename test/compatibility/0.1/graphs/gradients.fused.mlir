module {
  func.func @main(%arg0: tensor<32x16xf32> {graph.name = "q"}, %arg1: tensor<32x16xf32> {graph.name = "k"}, %arg2: tensor<32x16xf32> {graph.name = "v"}, %arg3: tensor<32x16xf32> {graph.name = "grad_y"}) -> (tensor<32x16xf32> {graph.name = "y"}, tensor<32x16xf32> {graph.name = "grad_q"}, tensor<32x16xf32> {graph.name = "grad_k"}, tensor<32x16xf32> {graph.name = "grad_v"}) attributes {graph.backward} {
    %0:2 = graph.fusion (%arg1, %arg0, %arg2) {reason = "broadcast has elements that no single sum gives", schedules = [#graph.schedule<tile = [32, 16, 32], warps = [2, 1], stages = 3>]} : (tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x16xf32>) -> (tensor<32x1xf32>, tensor<32x16xf32>) {
    ^bb0(%arg4: tensor<32x16xf32>, %arg5: tensor<32x16xf32>, %arg6: tensor<32x16xf32>):
      %4 = graph.transpose %arg4 [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
      %5 = graph.matmul tf32 %arg5, %4 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
      %6 = graph.attention tf32 %5, %arg6 last <(d0: 32) -> d0> : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
      %7 = graph.softmax_statistic sum %6 : tensor<32x16xf32> -> tensor<32x1xf32>
      %8 = graph.log %7 : tensor<32x1xf32>
      %9 = graph.softmax_statistic max %6 : tensor<32x16xf32> -> tensor<32x1xf32>
      %10 = graph.add %8, %9 : tensor<32x1xf32>
      graph.yield %10, %6 : tensor<32x1xf32>, tensor<32x16xf32>
    }
    %1 = graph.fusion (%arg3, %0#1) {reason = "broadcast has elements that no single sum gives", schedules = [#graph.schedule<tile = [32, 16], warps = [1, 4]>]} : (tensor<32x16xf32>, tensor<32x16xf32>) -> tensor<32x1xf32> {
    ^bb0(%arg4: tensor<32x16xf32>, %arg5: tensor<32x16xf32>):
      %4 = graph.mul %arg4, %arg5 : tensor<32x16xf32>
      %5 = graph.reduce sum %4 [1] : tensor<32x16xf32> -> tensor<32x1xf32>
      graph.yield %5 : tensor<32x1xf32>
    }
    %2:2 = graph.fusion (%arg1, %arg0, %arg2, %arg3, %0#0, %1) {schedules = [#graph.schedule<tile = [32, 16, 32], warps = [2, 1], stages = 3>]} : (tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x1xf32>, tensor<32x1xf32>) -> (tensor<32x16xf32>, tensor<32x16xf32>) {
    ^bb0(%arg4: tensor<32x16xf32>, %arg5: tensor<32x16xf32>, %arg6: tensor<32x16xf32>, %arg7: tensor<32x16xf32>, %arg8: tensor<32x1xf32>, %arg9: tensor<32x1xf32>):
      %4 = graph.transpose %arg4 [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
      %5 = graph.matmul tf32 %arg5, %4 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
      %6 = graph.transpose %arg6 [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
      %7 = graph.matmul tf32 %arg7, %6 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
      %8 = graph.broadcast %arg8 : tensor<32x1xf32> -> tensor<32x32xf32>
      %9 = graph.sub %5, %8 : tensor<32x32xf32>
      %10 = graph.exp %9 : tensor<32x32xf32>
      %11 = graph.transpose %10 [1, 0] : tensor<32x32xf32> -> tensor<32x32xf32>
      %12 = graph.chained_matmul tf32 %11, %arg7 first <(d0: 32) -> d0> : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
      %13 = graph.broadcast %arg9 : tensor<32x1xf32> -> tensor<32x32xf32>
      %14 = graph.sub %7, %13 : tensor<32x32xf32>
      %15 = graph.mul %10, %14 : tensor<32x32xf32>
      %16 = graph.transpose %15 [1, 0] : tensor<32x32xf32> -> tensor<32x32xf32>
      %17 = graph.chained_matmul tf32 %16, %arg5 first <(d0: 32) -> d0> : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
      graph.yield %17, %12 : tensor<32x16xf32>, tensor<32x16xf32>
    }
    %3 = graph.fusion (%arg1, %arg0, %arg2, %arg3, %0#0, %1) {schedules = [#graph.schedule<tile = [32, 16, 32], warps = [2, 1], stages = 3>]} : (tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x1xf32>, tensor<32x1xf32>) -> tensor<32x16xf32> {
    ^bb0(%arg4: tensor<32x16xf32>, %arg5: tensor<32x16xf32>, %arg6: tensor<32x16xf32>, %arg7: tensor<32x16xf32>, %arg8: tensor<32x1xf32>, %arg9: tensor<32x1xf32>):
      %4 = graph.transpose %arg4 [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
      %5 = graph.matmul tf32 %arg5, %4 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
      %6 = graph.transpose %arg6 [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
      %7 = graph.matmul tf32 %arg7, %6 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
      %8 = graph.broadcast %arg8 : tensor<32x1xf32> -> tensor<32x32xf32>
      %9 = graph.sub %5, %8 : tensor<32x32xf32>
      %10 = graph.exp %9 : tensor<32x32xf32>
      %11 = graph.broadcast %arg9 : tensor<32x1xf32> -> tensor<32x32xf32>
      %12 = graph.sub %7, %11 : tensor<32x32xf32>
      %13 = graph.mul %10, %12 : tensor<32x32xf32>
      %14 = graph.chained_matmul tf32 %13, %arg4 last <(d0: 32) -> d0> : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
      graph.yield %14 : tensor<32x16xf32>
    }
    return %0#1, %3, %2#0, %2#1 : tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x16xf32>
  }
}
