module {
  func.func @main(%arg0: tensor<32x16xf32> {graph.name = "q"}, %arg1: tensor<32x16xf32> {graph.name = "k"}, %arg2: tensor<32x16xf32> {graph.name = "v"}, %arg3: tensor<32x16xf32> {graph.name = "grad_y"}) -> (tensor<32x16xf32> {graph.name = "y"}, tensor<32x16xf32> {graph.name = "grad_q"}, tensor<32x16xf32> {graph.name = "grad_k"}, tensor<32x16xf32> {graph.name = "grad_v"}) attributes {graph.backward} {
    %0 = graph.transpose %arg1 [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
    %1 = graph.matmul tf32 %arg0, %0 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
    %2 = graph.attention tf32 %1, %arg2 last <(d0: 32) -> d0> : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
    %3 = graph.softmax_statistic max %2 : tensor<32x16xf32> -> tensor<32x1xf32>
    %4 = graph.softmax_statistic sum %2 : tensor<32x16xf32> -> tensor<32x1xf32>
    %5 = graph.log %4 : tensor<32x1xf32>
    %6 = graph.add %5, %3 : tensor<32x1xf32>
    %7 = graph.broadcast %6 : tensor<32x1xf32> -> tensor<32x32xf32>
    %8 = graph.sub %1, %7 : tensor<32x32xf32>
    %9 = graph.exp %8 : tensor<32x32xf32>
    %10 = graph.transpose %9 [1, 0] : tensor<32x32xf32> -> tensor<32x32xf32>
    %11 = graph.chained_matmul tf32 %10, %arg3 first <(d0: 32) -> d0> : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
    %12 = graph.mul %arg3, %2 : tensor<32x16xf32>
    %13 = graph.reduce sum %12 [1] : tensor<32x16xf32> -> tensor<32x1xf32>
    %14 = graph.transpose %arg2 [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
    %15 = graph.broadcast %13 : tensor<32x1xf32> -> tensor<32x32xf32>
    %16 = graph.matmul tf32 %arg3, %14 : tensor<32x16xf32>, tensor<16x32xf32> -> tensor<32x32xf32>
    %17 = graph.sub %16, %15 : tensor<32x32xf32>
    %18 = graph.mul %9, %17 : tensor<32x32xf32>
    %19 = graph.transpose %18 [1, 0] : tensor<32x32xf32> -> tensor<32x32xf32>
    %20 = graph.chained_matmul tf32 %19, %arg0 first <(d0: 32) -> d0> : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
    %21 = graph.chained_matmul tf32 %18, %arg1 last <(d0: 32) -> d0> : tensor<32x32xf32>, tensor<32x16xf32> -> tensor<32x16xf32>
    return %2, %21, %20, %11 : tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x16xf32>, tensor<32x16xf32>
  }
}
