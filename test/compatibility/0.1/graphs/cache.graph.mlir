module {
  func.func @main(%arg0: tensor<2x?x8xf32, #graph.dims<n>> {graph.name = "past"}, %arg1: tensor<2x1x8xf32> {graph.name = "new"}) -> (tensor<2x?x8xf32, #graph.dims<n + 1>> {graph.alias = 0 : i64, graph.capacity = 16 : i64, graph.name = "present"}) {
    %0 = graph.add %arg1, %arg1 : tensor<2x1x8xf32>
    %1 = graph.concat %arg0, %0 along 1 : tensor<2x?x8xf32, #graph.dims<n>>, tensor<2x1x8xf32> -> tensor<2x?x8xf32, #graph.dims<n + 1>>
    return %1 : tensor<2x?x8xf32, #graph.dims<n + 1>>
  }
}
