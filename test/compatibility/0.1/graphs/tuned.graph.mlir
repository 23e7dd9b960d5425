module {
  func.func @main(%arg0: tensor<?x256xf16, #graph.dims<rows>> {graph.name = "a"}, %arg1: tensor<256x192xf16> {graph.name = "b"}) -> (tensor<?x192xf16, #graph.dims<rows>> {graph.name = "y"}) {
    %0 = graph.matmul %arg0, %arg1 : tensor<?x256xf16, #graph.dims<rows>>, tensor<256x192xf16> -> tensor<?x192xf16, #graph.dims<rows>>
    %1 = graph.tanh %0 : tensor<?x192xf16, #graph.dims<rows>>
    return %1 : tensor<?x192xf16, #graph.dims<rows>>
  }
}
