module {
  func.func @main(%arg0: tensor<24x?xf32, #graph.dims<depth>> {graph.name = "a"}, %arg1: tensor<?x16xf32, #graph.dims<depth>> {graph.name = "b"}, %arg2: tensor<24x32xui8> {graph.name = "unsigned"}, %arg3: tensor<32x16xi8> {graph.name = "signed"}) -> (tensor<24x16xf32> {graph.name = "floats"}, tensor<24x16xi32> {graph.name = "integers"}) {
    %0 = graph.matmul tf32 %arg0, %arg1 : tensor<24x?xf32, #graph.dims<depth>>, tensor<?x16xf32, #graph.dims<depth>> -> tensor<24x16xf32>
    %1 = graph.matmul %arg2, %arg3 : tensor<24x32xui8>, tensor<32x16xi8> -> tensor<24x16xi32>
    return %0, %1 : tensor<24x16xf32>, tensor<24x16xi32>
  }
}
