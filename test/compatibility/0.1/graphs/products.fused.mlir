module {
  func.func @main(%arg0: tensor<24x?xf32, #graph.dims<depth>> {graph.name = "a"}, %arg1: tensor<?x16xf32, #graph.dims<depth>> {graph.name = "b"}, %arg2: tensor<24x32xui8> {graph.name = "unsigned"}, %arg3: tensor<32x16xi8> {graph.name = "signed"}) -> (tensor<24x16xf32> {graph.name = "floats"}, tensor<24x16xi32> {graph.name = "integers"}) {
    %0 = graph.fusion (%arg0, %arg1) {schedules = [#graph.schedule<tile = [32, 16, 128], warps = [2, 2], stages = 3, split = 2, group = 2, multiples = {depth = 8 : i64}>, #graph.schedule<tile = [32, 16, 128], warps = [2, 2], stages = 3, split = 2, group = 2, when = <1 le depth mod 8>>]} : (tensor<24x?xf32, #graph.dims<depth>>, tensor<?x16xf32, #graph.dims<depth>>) -> tensor<24x16xf32> {
    ^bb0(%arg4: tensor<24x?xf32, #graph.dims<depth>>, %arg5: tensor<?x16xf32, #graph.dims<depth>>):
      %2 = graph.matmul tf32 %arg4, %arg5 : tensor<24x?xf32, #graph.dims<depth>>, tensor<?x16xf32, #graph.dims<depth>> -> tensor<24x16xf32>
      graph.yield %2 : tensor<24x16xf32>
    }
    %1 = graph.fusion (%arg2, %arg3) {schedules = [#graph.schedule<tile = [32, 16, 32], warps = [2, 2], stages = 8, split = 2, group = 2>]} : (tensor<24x32xui8>, tensor<32x16xi8>) -> tensor<24x16xi32> {
    ^bb0(%arg4: tensor<24x32xui8>, %arg5: tensor<32x16xi8>):
      %2 = graph.matmul %arg4, %arg5 : tensor<24x32xui8>, tensor<32x16xi8> -> tensor<24x16xi32>
      graph.yield %2 : tensor<24x16xi32>
    }
    return %0, %1 : tensor<24x16xf32>, tensor<24x16xi32>
  }
}
