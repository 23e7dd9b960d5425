module {
  func.func @main(%arg0: tensor<?x8xf32, #graph.dims<"row count">> {graph.name = "x"}, %arg1: tensor<3xi64> {graph.name = "columns"}) -> (tensor<8x?xf32, #graph.dims<"row count">> {graph.name = "transpose"}, tensor<?x4xf32, #graph.dims<2 * "row count">> {graph.name = "reshape"}, tensor<?x3xf32, #graph.dims<"row count" floordiv 2>> {graph.name = "slice"}, tensor<?x2x3xf32, #graph.dims<"row count">> {graph.name = "window"}, tensor<?x8xf32, #graph.dims<"row count">> {graph.name = "swap"}, tensor<2x?x8xf32, #graph.dims<"row count">> {graph.name = "broadcast"}, tensor<?x8xf32, #graph.dims<"row count" + 1>> {graph.name = "concat"}, tensor<?x3xf32, #graph.dims<"row count">> {graph.name = "gather"}, tensor<?x1xf32, #graph.dims<"row count">> {graph.name = "sum"}, tensor<?x1xf32, #graph.dims<"row count">> {graph.name = "product"}, tensor<?x1xf32, #graph.dims<"row count">> {graph.name = "max"}, tensor<?x1xf32, #graph.dims<"row count">> {graph.name = "min"}, tensor<?x2xi32, #graph.dims<"row count">> {graph.name = "iota"}, tensor<i64> {graph.name = "size"}) attributes {graph.requires = #graph.conditions<"row count" le 100, 2 le "row count">} {
    %0 = graph.constant dense<[[0.000000e+00, 5.000000e-01, 1.000000e+00, 1.500000e+00, 2.000000e+00, 2.500000e+00, 3.000000e+00, 3.500000e+00]]> : tensor<1x8xf32>
    %1 = graph.fusion (%arg0) {schedules = [#graph.schedule<tile = [8, 64], warps = [1, 4], multiples = {"row count" = 8 : i64}>, #graph.schedule<tile = [8, 64], warps = [1, 4], when = <1 le "row count" mod 8>>]} : (tensor<?x8xf32, #graph.dims<"row count">>) -> tensor<8x?xf32, #graph.dims<"row count">> {
    ^bb0(%arg2: tensor<?x8xf32, #graph.dims<"row count">>):
      %12 = graph.transpose %arg2 [1, 0] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<8x?xf32, #graph.dims<"row count">>
      graph.yield %12 : tensor<8x?xf32, #graph.dims<"row count">>
    }
    %2 = graph.fusion (%arg0) {schedules = [#graph.schedule<tile = [1, 2048], warps = [1, 4]>]} : (tensor<?x8xf32, #graph.dims<"row count">>) -> tensor<?x4xf32, #graph.dims<2 * "row count">> {
    ^bb0(%arg2: tensor<?x8xf32, #graph.dims<"row count">>):
      %12 = graph.reshape %arg2 : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x4xf32, #graph.dims<2 * "row count">>
      graph.yield %12 : tensor<?x4xf32, #graph.dims<2 * "row count">>
    }
    %3 = graph.fusion (%arg0) {schedules = [#graph.schedule<tile = [1, 2048], warps = [1, 4]>]} : (tensor<?x8xf32, #graph.dims<"row count">>) -> tensor<?x3xf32, #graph.dims<"row count" floordiv 2>> {
    ^bb0(%arg2: tensor<?x8xf32, #graph.dims<"row count">>):
      %12 = graph.slice %arg2 from <1, 7> by [2, -3] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x3xf32, #graph.dims<"row count" floordiv 2>>
      graph.yield %12 : tensor<?x3xf32, #graph.dims<"row count" floordiv 2>>
    }
    %4 = graph.fusion (%arg0) {schedules = [#graph.schedule<tile = [1, 2048], warps = [1, 4]>]} : (tensor<?x8xf32, #graph.dims<"row count">>) -> tensor<?x2x3xf32, #graph.dims<"row count">> {
    ^bb0(%arg2: tensor<?x8xf32, #graph.dims<"row count">>):
      %12 = graph.window %arg2 along 1 stride 3 dilation 2 : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x2x3xf32, #graph.dims<"row count">>
      graph.yield %12 : tensor<?x2x3xf32, #graph.dims<"row count">>
    }
    %5 = graph.fusion (%arg0) {schedules = [#graph.schedule<tile = [1, 2048], warps = [1, 4]>]} : (tensor<?x8xf32, #graph.dims<"row count">>) -> tensor<?x8xf32, #graph.dims<"row count">> {
    ^bb0(%arg2: tensor<?x8xf32, #graph.dims<"row count">>):
      %12 = graph.swap %arg2 by 2 : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x8xf32, #graph.dims<"row count">>
      graph.yield %12 : tensor<?x8xf32, #graph.dims<"row count">>
    }
    %6 = graph.fusion (%arg0) {schedules = [#graph.schedule<tile = [1, 2048], warps = [1, 4]>]} : (tensor<?x8xf32, #graph.dims<"row count">>) -> tensor<2x?x8xf32, #graph.dims<"row count">> {
    ^bb0(%arg2: tensor<?x8xf32, #graph.dims<"row count">>):
      %12 = graph.broadcast %arg2 : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<2x?x8xf32, #graph.dims<"row count">>
      graph.yield %12 : tensor<2x?x8xf32, #graph.dims<"row count">>
    }
    %7 = graph.fusion (%arg0, %0) {schedules = [#graph.schedule<tile = [1, 2048], warps = [1, 4]>]} : (tensor<?x8xf32, #graph.dims<"row count">>, tensor<1x8xf32>) -> tensor<?x8xf32, #graph.dims<"row count" + 1>> {
    ^bb0(%arg2: tensor<?x8xf32, #graph.dims<"row count">>, %arg3: tensor<1x8xf32>):
      %12 = graph.concat %arg2, %arg3 along 0 : tensor<?x8xf32, #graph.dims<"row count">>, tensor<1x8xf32> -> tensor<?x8xf32, #graph.dims<"row count" + 1>>
      graph.yield %12 : tensor<?x8xf32, #graph.dims<"row count" + 1>>
    }
    %8 = graph.fusion (%arg0, %arg1) {schedules = [#graph.schedule<tile = [1, 1024], warps = [1, 4]>]} : (tensor<?x8xf32, #graph.dims<"row count">>, tensor<3xi64>) -> tensor<?x3xf32, #graph.dims<"row count">> {
    ^bb0(%arg2: tensor<?x8xf32, #graph.dims<"row count">>, %arg3: tensor<3xi64>):
      %12 = graph.gather %arg2[%arg3] along 1 : tensor<?x8xf32, #graph.dims<"row count">>, tensor<3xi64> -> tensor<?x3xf32, #graph.dims<"row count">>
      graph.yield %12 : tensor<?x3xf32, #graph.dims<"row count">>
    }
    %9:4 = graph.fusion (%arg0) {schedules = [#graph.schedule<tile = [64, 8], warps = [1, 4], multiples = {"row count" = 8 : i64}>, #graph.schedule<tile = [64, 8], warps = [1, 4], when = <1 le "row count" mod 8>>]} : (tensor<?x8xf32, #graph.dims<"row count">>) -> (tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>) {
    ^bb0(%arg2: tensor<?x8xf32, #graph.dims<"row count">>):
      %12 = graph.reduce sum %arg2 [1] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x1xf32, #graph.dims<"row count">>
      %13 = graph.reduce product %arg2 [1] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x1xf32, #graph.dims<"row count">>
      %14 = graph.reduce max %arg2 [1] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x1xf32, #graph.dims<"row count">>
      %15 = graph.reduce min %arg2 [1] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x1xf32, #graph.dims<"row count">>
      graph.yield %15, %14, %13, %12 : tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>
    }
    %10 = graph.fusion () {schedules = [#graph.schedule<tile = [1, 2048], warps = [1, 4]>]} : () -> tensor<?x2xi32, #graph.dims<"row count">> {
      %12 = graph.iota 0 : tensor<?x2xi32, #graph.dims<"row count">>
      graph.yield %12 : tensor<?x2xi32, #graph.dims<"row count">>
    }
    %11 = graph.fusion () {schedules = [#graph.schedule<tile = [1, 256], warps = [1, 4]>]} : () -> tensor<i64> {
      %12 = graph.size <100 * ("row count" mod 3) + min("row count", 4) + 10 * max("row count" - 3, 0)> : tensor<i64>
      graph.yield %12 : tensor<i64>
    }
    return %1, %2, %3, %4, %5, %6, %7, %8, %9#3, %9#2, %9#1, %9#0, %10, %11 : tensor<8x?xf32, #graph.dims<"row count">>, tensor<?x4xf32, #graph.dims<2 * "row count">>, tensor<?x3xf32, #graph.dims<"row count" floordiv 2>>, tensor<?x2x3xf32, #graph.dims<"row count">>, tensor<?x8xf32, #graph.dims<"row count">>, tensor<2x?x8xf32, #graph.dims<"row count">>, tensor<?x8xf32, #graph.dims<"row count" + 1>>, tensor<?x3xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x2xi32, #graph.dims<"row count">>, tensor<i64>
  }
}
