module {
  func.func @main(%arg0: tensor<?x8xf32, #graph.dims<"row count">> {graph.name = "x"}, %arg1: tensor<3xi64> {graph.name = "columns"}) -> (tensor<8x?xf32, #graph.dims<"row count">> {graph.name = "transpose"}, tensor<?x4xf32, #graph.dims<2 * "row count">> {graph.name = "reshape"}, tensor<?x3xf32, #graph.dims<"row count" floordiv 2>> {graph.name = "slice"}, tensor<?x2x3xf32, #graph.dims<"row count">> {graph.name = "window"}, tensor<?x8xf32, #graph.dims<"row count">> {graph.name = "swap"}, tensor<2x?x8xf32, #graph.dims<"row count">> {graph.name = "broadcast"}, tensor<?x8xf32, #graph.dims<"row count" + 1>> {graph.name = "concat"}, tensor<?x3xf32, #graph.dims<"row count">> {graph.name = "gather"}, tensor<?x1xf32, #graph.dims<"row count">> {graph.name = "sum"}, tensor<?x1xf32, #graph.dims<"row count">> {graph.name = "product"}, tensor<?x1xf32, #graph.dims<"row count">> {graph.name = "max"}, tensor<?x1xf32, #graph.dims<"row count">> {graph.name = "min"}, tensor<?x2xi32, #graph.dims<"row count">> {graph.name = "iota"}, tensor<i64> {graph.name = "size"}) attributes {graph.requires = #graph.conditions<"row count" le 100, 2 le "row count">} {
    %0 = graph.constant dense<[[0.000000e+00, 5.000000e-01, 1.000000e+00, 1.500000e+00, 2.000000e+00, 2.500000e+00, 3.000000e+00, 3.500000e+00]]> : tensor<1x8xf32>
    %1 = graph.transpose %arg0 [1, 0] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<8x?xf32, #graph.dims<"row count">>
    %2 = graph.reshape %arg0 : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x4xf32, #graph.dims<2 * "row count">>
    %3 = graph.slice %arg0 from <1, 7> by [2, -3] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x3xf32, #graph.dims<"row count" floordiv 2>>
    %4 = graph.window %arg0 along 1 stride 3 dilation 2 : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x2x3xf32, #graph.dims<"row count">>
    %5 = graph.swap %arg0 by 2 : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x8xf32, #graph.dims<"row count">>
    %6 = graph.broadcast %arg0 : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<2x?x8xf32, #graph.dims<"row count">>
    %7 = graph.concat %arg0, %0 along 0 : tensor<?x8xf32, #graph.dims<"row count">>, tensor<1x8xf32> -> tensor<?x8xf32, #graph.dims<"row count" + 1>>
    %8 = graph.gather %arg0[%arg1] along 1 : tensor<?x8xf32, #graph.dims<"row count">>, tensor<3xi64> -> tensor<?x3xf32, #graph.dims<"row count">>
    %9 = graph.reduce sum %arg0 [1] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x1xf32, #graph.dims<"row count">>
    %10 = graph.reduce product %arg0 [1] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x1xf32, #graph.dims<"row count">>
    %11 = graph.reduce max %arg0 [1] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x1xf32, #graph.dims<"row count">>
    %12 = graph.reduce min %arg0 [1] : tensor<?x8xf32, #graph.dims<"row count">> -> tensor<?x1xf32, #graph.dims<"row count">>
    %13 = graph.iota 0 : tensor<?x2xi32, #graph.dims<"row count">>
    %14 = graph.size <100 * ("row count" mod 3) + min("row count", 4) + 10 * max("row count" - 3, 0)> : tensor<i64>
    return %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14 : tensor<8x?xf32, #graph.dims<"row count">>, tensor<?x4xf32, #graph.dims<2 * "row count">>, tensor<?x3xf32, #graph.dims<"row count" floordiv 2>>, tensor<?x2x3xf32, #graph.dims<"row count">>, tensor<?x8xf32, #graph.dims<"row count">>, tensor<2x?x8xf32, #graph.dims<"row count">>, tensor<?x8xf32, #graph.dims<"row count" + 1>>, tensor<?x3xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x1xf32, #graph.dims<"row count">>, tensor<?x2xi32, #graph.dims<"row count">>, tensor<i64>
  }
}
