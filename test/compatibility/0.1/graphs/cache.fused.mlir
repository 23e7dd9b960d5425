module {
  func.func @main(%arg0: tensor<2x?x8xf32, #graph.dims<n>> {graph.name = "past"}, %arg1: tensor<2x1x8xf32> {graph.name = "new"}) -> (tensor<2x?x8xf32, #graph.dims<n + 1>> {graph.alias = 0 : i64, graph.capacity = 16 : i64, graph.name = "present"}) {
    %0 = graph.fusion (%arg1, %arg0) {schedules = [#graph.schedule<tile = [1, 512], warps = [1, 4]>]} : (tensor<2x1x8xf32>, tensor<2x?x8xf32, #graph.dims<n>>) -> tensor<2x?x8xf32, #graph.dims<n + 1>> {
    ^bb0(%arg2: tensor<2x1x8xf32>, %arg3: tensor<2x?x8xf32, #graph.dims<n>>):
      %1 = graph.add %arg2, %arg2 : tensor<2x1x8xf32>
      %2 = graph.append %1 to %arg3 along 1 : tensor<2x1x8xf32>, tensor<2x?x8xf32, #graph.dims<n>> -> tensor<2x?x8xf32, #graph.dims<n + 1>>
      graph.yield %2 : tensor<2x?x8xf32, #graph.dims<n + 1>>
    }
    return %0 : tensor<2x?x8xf32, #graph.dims<n + 1>>
  }
}
