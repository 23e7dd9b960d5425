// RUN: tilefuse-opt %s --simplify-graph | FileCheck %s

!f = tensor<4xf32>
!m = tensor<3x4xf32>

// CHECK-LABEL: func @equal_ops_merge_and_dead_ones_go
// CHECK-NEXT:    %[[E:.+]] = graph.exp
// CHECK-NEXT:    return %[[E]]
func.func @equal_ops_merge_and_dead_ones_go(%x: !f, %c: tensor<4xi1>) -> !f {
  %0 = graph.exp %x : !f
  %1 = graph.exp %x : !f
  %dead = graph.log %x : !f
  %y = graph.select %c, %0, %1 : !f
  return %y : !f
}

// CHECK-LABEL: func @pointwise_moves_before_broadcast
// CHECK:         %[[M:.+]] = graph.mul {{.*}} : tensor<4xf32>
// CHECK-NEXT:    %[[C:.+]] = graph.cast %[[M]] : tensor<4xf32> -> tensor<4xf16>
// CHECK-NEXT:    graph.broadcast %[[C]]
func.func @pointwise_moves_before_broadcast(%x: !f) -> tensor<3x4xf16> {
  %two = graph.constant dense<2.0> : !m
  %0 = graph.broadcast %x : !f -> !m
  %1 = graph.mul %0, %two : !m
  %y = graph.cast %1 : !m -> tensor<3x4xf16>
  return %y : tensor<3x4xf16>
}

// CHECK-LABEL: func @splat_of_symbolic_size_folds
// CHECK-NEXT:    %[[C:.+]] = graph.constant dense<-2> : tensor<i32>
// CHECK-NEXT:    graph.broadcast %[[C]]
// CHECK-NEXT:    return
!n = tensor<?xi32, #graph.dims<n>>
func.func @splat_of_symbolic_size_folds() -> !n {
  %two = graph.constant dense<2> : tensor<i32>
  %0 = graph.broadcast %two : tensor<i32> -> !n
  %y = graph.neg %0 : !n
  return %y : !n
}

// CHECK-LABEL: func @outer_product_stays
// CHECK:         graph.mul {{.*}} : tensor<3x4xf32>
func.func @outer_product_stays(%row: !f, %column: tensor<3x1xf32>) -> !m {
  %0 = graph.broadcast %row : !f -> !m
  %1 = graph.broadcast %column : tensor<3x1xf32> -> !m
  %y = graph.mul %0, %1 : !m
  return %y : !m
}

// CHECK-LABEL: func @cube
// CHECK-SAME:    (%[[X:[a-z0-9]+]]:
// CHECK-NEXT:    %[[S:.+]] = graph.mul %[[X]], %[[X]]
// CHECK-NEXT:    %[[Y:.+]] = graph.mul %[[S]], %[[X]]
// CHECK-NEXT:    return %[[Y]]
func.func @cube(%x: !f) -> !f {
  %c = graph.constant dense<3.0> : !f
  %y = graph.pow %x, %c : !f
  return %y : !f
}

// CHECK-LABEL: func @fourth_power
// CHECK-NEXT:    %[[S:.+]] = graph.mul
// CHECK-NEXT:    graph.mul %[[S]], %[[S]]
func.func @fourth_power(%x: tensor<4xi32>) -> tensor<4xi32> {
  %c = graph.constant dense<4> : tensor<4xi32>
  %y = graph.pow %x, %c : tensor<4xi32>
  return %y : tensor<4xi32>
}

// CHECK-LABEL: func @inverse_square
// CHECK:         %[[R:.+]] = graph.div
// CHECK-NEXT:    graph.mul %[[R]], %[[R]]
func.func @inverse_square(%x: !f) -> !f {
  %c = graph.constant dense<-2.0> : !f
  %y = graph.pow %x, %c : !f
  return %y : !f
}

// CHECK-LABEL: func @root_keeps_the_edges_of_pow
// CHECK:         %[[R:.+]] = graph.sqrt
// CHECK:         %[[A:.+]] = graph.abs %[[R]]
// CHECK:         graph.select %{{.+}}, %{{.+}}, %[[A]]
func.func @root_keeps_the_edges_of_pow(%x: !f) -> !f {
  %c = graph.constant dense<0.5> : !f
  %y = graph.pow %x, %c : !f
  return %y : !f
}

// CHECK-LABEL: func @other_powers_stay
// CHECK-COUNT-3: graph.pow
func.func @other_powers_stay(%x: !f, %k: tensor<4xi32>) -> (!f, !f, tensor<4xi32>) {
  %fraction = graph.constant dense<2.5> : !f
  %mixed = graph.constant dense<[2.0, 2.0, 2.0, 3.0]> : !f
  %negative = graph.constant dense<-1> : tensor<4xi32>
  %0 = graph.pow %x, %fraction : !f
  %1 = graph.pow %x, %mixed : !f
  %2 = graph.pow %k, %negative : tensor<4xi32>
  return %0, %1, %2 : !f, !f, tensor<4xi32>
}

// CHECK-LABEL: func @empty_sum_is_zero
// CHECK-NEXT:    graph.constant dense<0.000000e+00> : tensor<3x4xf32>
// CHECK-NEXT:    return
func.func @empty_sum_is_zero(%a: tensor<3x0xf16>, %b: tensor<0x4xf16>) -> !m {
  %y = graph.matmul %a, %b : tensor<3x0xf16>, tensor<0x4xf16> -> !m
  return %y : !m
}

// CHECK-LABEL: func @reduction_of_one_element_is_its_operand
// CHECK-SAME:    (%[[X:[a-z0-9]+]]:
// CHECK-NEXT:    return %[[X]]
func.func @reduction_of_one_element_is_its_operand(%x: tensor<1x4x1xf32>) -> tensor<1x4x1xf32> {
  %y = graph.reduce max %x [0, 2] : tensor<1x4x1xf32> -> tensor<1x4x1xf32>
  return %y : tensor<1x4x1xf32>
}

// CHECK-LABEL: func @empty_reduction_is_its_identity
// CHECK-DAG:     graph.constant dense<0xFC00> : tensor<3x1xf16>
// CHECK-DAG:     graph.constant dense<2147483647> : tensor<3x1xi32>
// CHECK-DAG:     graph.constant dense<1> : tensor<3x1xi32>
// CHECK-NOT:     graph.reduce
func.func @empty_reduction_is_its_identity(%x: tensor<3x0xf16>, %k: tensor<3x0xi32>)
    -> (tensor<3x1xf16>, tensor<3x1xi32>, tensor<3x1xi32>) {
  %0 = graph.reduce max %x [1] : tensor<3x0xf16> -> tensor<3x1xf16>
  %1 = graph.reduce min %k [1] : tensor<3x0xi32> -> tensor<3x1xi32>
  %2 = graph.reduce product %k [1] : tensor<3x0xi32> -> tensor<3x1xi32>
  return %0, %1, %2 : tensor<3x1xf16>, tensor<3x1xi32>, tensor<3x1xi32>
}

// CHECK-LABEL: func @reduction_of_a_constant_rounds_once
// CHECK-NEXT:    graph.constant dense<{{\[\[}}2.050000e+03, 6.000000e+00]]>
// CHECK-NEXT:    return
func.func @reduction_of_a_constant_rounds_once() -> tensor<1x2xf16> {
  %x = graph.constant dense<[[2048.0, 1.0], [1.0, 2.0], [1.0, 3.0]]> : tensor<3x2xf16>
  %y = graph.reduce sum %x [0] : tensor<3x2xf16> -> tensor<1x2xf16>
  return %y : tensor<1x2xf16>
}

// CHECK-LABEL: func @attention_without_a_product_is_spelled_out
// CHECK-NOT:     graph.attention
// CHECK:         graph.reduce max
// CHECK:         graph.exp
// CHECK:         %[[SUMS:.+]] = graph.matmul
// CHECK:         graph.div %[[SUMS]]
// CHECK-NOT:     graph.attention
func.func @attention_without_a_product_is_spelled_out(%scores: tensor<8x8xf32>,
    %v: tensor<8x16xf16>) -> tensor<8x16xf16> {
  %y = graph.attention %scores, %v : tensor<8x8xf32>, tensor<8x16xf16> -> tensor<8x16xf16>
  return %y : tensor<8x16xf16>
}

// CHECK-LABEL: func @attention_that_streams_stays
// CHECK:         graph.attention
func.func @attention_that_streams_stays(%q: tensor<8x8xf16>, %v: tensor<8x16xf16>)
    -> tensor<8x16xf16> {
  %scores = graph.matmul %q, %q : tensor<8x8xf16>, tensor<8x8xf16> -> tensor<8x8xf32>
  %y = graph.attention %scores, %v : tensor<8x8xf32>, tensor<8x16xf16> -> tensor<8x16xf16>
  return %y : tensor<8x16xf16>
}
