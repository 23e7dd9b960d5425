// Causal attention for one head, in primitive ops: softmax(mask(q k')) v.

!head = tensor<256x64xf16>
!scores = tensor<256x256xf32>
!column = tensor<256x1xf32>

func.func @main(%q: !head {graph.name = "q"}, %k: !head {graph.name = "k"},
                %v: !head {graph.name = "v"}) -> (!head {graph.name = "y"}) {
  %k_t = graph.transpose %k [1, 0] : !head -> tensor<64x256xf16>
  %scores = graph.matmul %q, %k_t : !head, tensor<64x256xf16> -> !scores

  %query = graph.iota 0 : tensor<256x256xi32>
  %key = graph.iota 1 : tensor<256x256xi32>
  %is_seen = graph.compare le, %key, %query : tensor<256x256xi32>
  %minus_infinity = graph.constant dense<0xFF800000> : !scores
  %masked = graph.select %is_seen, %scores, %minus_infinity : !scores

  %max = graph.reduce max %masked [1] : !scores -> !column
  %maxes = graph.broadcast %max : !column -> !scores
  %shifted = graph.sub %masked, %maxes : !scores
  %powers = graph.exp %shifted : !scores
  %sum = graph.reduce sum %powers [1] : !scores -> !column
  %sums = graph.broadcast %sum : !column -> !scores
  %weights = graph.div %powers, %sums : !scores

  %rounded = graph.cast %weights : !scores -> tensor<256x256xf16>
  %y = graph.matmul %rounded, %v : tensor<256x256xf16>, !head -> !head
  return %y : !head
}
