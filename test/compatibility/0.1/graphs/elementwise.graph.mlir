module {
  func.func @main(%arg0: tensor<4x8xf32> {graph.name = "x"}, %arg1: tensor<4x8xf32> {graph.name = "positive"}, %arg2: tensor<4x8xi32> {graph.name = "i"}, %arg3: tensor<4x8xi32> {graph.name = "j"}, %arg4: tensor<4x8xi64> {graph.name = "counter"}, %arg5: tensor<4x8xi64> {graph.name = "key"}) -> (tensor<4x8xf32> {graph.name = "neg"}, tensor<4x8xf32> {graph.name = "abs"}, tensor<4x8xf32> {graph.name = "floor"}, tensor<4x8xf32> {graph.name = "ceil"}, tensor<4x8xf32> {graph.name = "round"}, tensor<4x8xf32> {graph.name = "exp"}, tensor<4x8xf32> {graph.name = "expm1"}, tensor<4x8xf32> {graph.name = "sin"}, tensor<4x8xf32> {graph.name = "cos"}, tensor<4x8xf32> {graph.name = "atan"}, tensor<4x8xf32> {graph.name = "tanh"}, tensor<4x8xf32> {graph.name = "erf"}, tensor<4x8xf32> {graph.name = "sigmoid"}, tensor<4x8xf32> {graph.name = "sqrt"}, tensor<4x8xf32> {graph.name = "log"}, tensor<4x8xf32> {graph.name = "log1p"}, tensor<4x8xf32> {graph.name = "add"}, tensor<4x8xf32> {graph.name = "sub"}, tensor<4x8xf32> {graph.name = "mul"}, tensor<4x8xf32> {graph.name = "div"}, tensor<4x8xf32> {graph.name = "rem"}, tensor<4x8xf32> {graph.name = "max"}, tensor<4x8xf32> {graph.name = "min"}, tensor<4x8xf32> {graph.name = "pow"}, tensor<4x8xi32> {graph.name = "and"}, tensor<4x8xi32> {graph.name = "or"}, tensor<4x8xi32> {graph.name = "xor"}, tensor<4x8xi32> {graph.name = "not"}, tensor<4x8xi1> {graph.name = "eq"}, tensor<4x8xi1> {graph.name = "ne"}, tensor<4x8xi1> {graph.name = "lt"}, tensor<4x8xi1> {graph.name = "le"}, tensor<4x8xi1> {graph.name = "gt"}, tensor<4x8xi1> {graph.name = "ge"}, tensor<4x8xf32> {graph.name = "select"}, tensor<4x8xi32> {graph.name = "bits"}, tensor<4x8xi64> {graph.name = "philox"}, tensor<4x8xf16> {graph.name = "to_f16"}, tensor<4x8xbf16> {graph.name = "to_bf16"}, tensor<4x8xf8E4M3FN> {graph.name = "to_f8E4M3FN"}, tensor<4x8xf8E5M2> {graph.name = "to_f8E5M2"}, tensor<4x8xi8> {graph.name = "to_i8"}, tensor<4x8xui8> {graph.name = "to_ui8"}, tensor<4x8xi32> {graph.name = "to_i32"}) {
    %0 = graph.neg %arg0 : tensor<4x8xf32>
    %1 = graph.abs %arg0 : tensor<4x8xf32>
    %2 = graph.floor %arg0 : tensor<4x8xf32>
    %3 = graph.ceil %arg0 : tensor<4x8xf32>
    %4 = graph.round %arg0 : tensor<4x8xf32>
    %5 = graph.exp %arg0 : tensor<4x8xf32>
    %6 = graph.expm1 %arg0 : tensor<4x8xf32>
    %7 = graph.sin %arg0 : tensor<4x8xf32>
    %8 = graph.cos %arg0 : tensor<4x8xf32>
    %9 = graph.atan %arg0 : tensor<4x8xf32>
    %10 = graph.tanh %arg0 : tensor<4x8xf32>
    %11 = graph.erf %arg0 : tensor<4x8xf32>
    %12 = graph.sigmoid %arg0 : tensor<4x8xf32>
    %13 = graph.sqrt %arg1 : tensor<4x8xf32>
    %14 = graph.log %arg1 : tensor<4x8xf32>
    %15 = graph.log1p %arg1 : tensor<4x8xf32>
    %16 = graph.add %arg0, %arg1 : tensor<4x8xf32>
    %17 = graph.sub %arg0, %arg1 : tensor<4x8xf32>
    %18 = graph.mul %arg0, %arg1 : tensor<4x8xf32>
    %19 = graph.div %arg0, %arg1 : tensor<4x8xf32>
    %20 = graph.rem %arg0, %arg1 : tensor<4x8xf32>
    %21 = graph.max %arg0, %arg1 : tensor<4x8xf32>
    %22 = graph.min %arg0, %arg1 : tensor<4x8xf32>
    %23 = graph.pow %arg1, %arg0 : tensor<4x8xf32>
    %24 = graph.and %arg2, %arg3 : tensor<4x8xi32>
    %25 = graph.or %arg2, %arg3 : tensor<4x8xi32>
    %26 = graph.xor %arg2, %arg3 : tensor<4x8xi32>
    %27 = graph.not %arg2 : tensor<4x8xi32>
    %28 = graph.compare eq, %arg2, %arg3 : tensor<4x8xi32>
    %29 = graph.compare ne, %arg2, %arg3 : tensor<4x8xi32>
    %30 = graph.compare lt, %arg2, %arg3 : tensor<4x8xi32>
    %31 = graph.compare le, %arg2, %arg3 : tensor<4x8xi32>
    %32 = graph.compare gt, %arg2, %arg3 : tensor<4x8xi32>
    %33 = graph.compare ge, %arg2, %arg3 : tensor<4x8xi32>
    %34 = graph.select %30, %arg0, %arg1 : tensor<4x8xf32>
    %35 = graph.bits %arg0 : tensor<4x8xf32> -> tensor<4x8xi32>
    %36 = graph.philox %arg4, %arg5 : tensor<4x8xi64>
    %37 = graph.cast %arg0 : tensor<4x8xf32> -> tensor<4x8xf16>
    %38 = graph.cast %arg0 : tensor<4x8xf32> -> tensor<4x8xbf16>
    %39 = graph.cast %arg0 : tensor<4x8xf32> -> tensor<4x8xf8E4M3FN>
    %40 = graph.cast %arg0 : tensor<4x8xf32> -> tensor<4x8xf8E5M2>
    %41 = graph.cast %arg0 : tensor<4x8xf32> -> tensor<4x8xi8>
    %42 = graph.cast %arg0 : tensor<4x8xf32> -> tensor<4x8xui8>
    %43 = graph.cast %arg0 : tensor<4x8xf32> -> tensor<4x8xi32>
    return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43 : tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xf32>, tensor<4x8xi32>, tensor<4x8xi64>, tensor<4x8xf16>, tensor<4x8xbf16>, tensor<4x8xf8E4M3FN>, tensor<4x8xf8E5M2>, tensor<4x8xi8>, tensor<4x8xui8>, tensor<4x8xi32>
  }
}
