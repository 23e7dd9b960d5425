module {
  func.func @main(%arg0: tensor<4x8xf32> {graph.name = "x"}, %arg1: tensor<4x8xf32> {graph.name = "positive"}, %arg2: tensor<4x8xi32> {graph.name = "i"}, %arg3: tensor<4x8xi32> {graph.name = "j"}, %arg4: tensor<4x8xi64> {graph.name = "counter"}, %arg5: tensor<4x8xi64> {graph.name = "key"}) -> (tensor<4x8xf32> {graph.name = "neg"}, tensor<4x8xf32> {graph.name = "abs"}, tensor<4x8xf32> {graph.name = "floor"}, tensor<4x8xf32> {graph.name = "ceil"}, tensor<4x8xf32> {graph.name = "round"}, tensor<4x8xf32> {graph.name = "exp"}, tensor<4x8xf32> {graph.name = "expm1"}, tensor<4x8xf32> {graph.name = "sin"}, tensor<4x8xf32> {graph.name = "cos"}, tensor<4x8xf32> {graph.name = "atan"}, tensor<4x8xf32> {graph.name = "tanh"}, tensor<4x8xf32> {graph.name = "erf"}, tensor<4x8xf32> {graph.name = "sigmoid"}, tensor<4x8xf32> {graph.name = "sqrt"}, tensor<4x8xf32> {graph.name = "log"}, tensor<4x8xf32> {graph.name = "log1p"}, tensor<4x8xf32> {graph.name = "add"}, tensor<4x8xf32> {graph.name = "sub"}, tensor<4x8xf32> {graph.name = "mul"}, tensor<4x8xf32> {graph.name = "div"}, tensor<4x8xf32> {graph.name = "rem"}, tensor<4x8xf32> {graph.name = "max"}, tensor<4x8xf32> {graph.name = "min"}, tensor<4x8xf32> {graph.name = "pow"}, tensor<4x8xi32> {graph.name = "and"}, tensor<4x8xi32> {graph.name = "or"}, tensor<4x8xi32> {graph.name = "xor"}, tensor<4x8xi32> {graph.name = "not"}, tensor<4x8xi1> {graph.name = "eq"}, tensor<4x8xi1> {graph.name = "ne"}, tensor<4x8xi1> {graph.name = "lt"}, tensor<4x8xi1> {graph.name = "le"}, tensor<4x8xi1> {graph.name = "gt"}, tensor<4x8xi1> {graph.name = "ge"}, tensor<4x8xf32> {graph.name = "select"}, tensor<4x8xi32> {graph.name = "bits"}, tensor<4x8xi64> {graph.name = "philox"}, tensor<4x8xf16> {graph.name = "to_f16"}, tensor<4x8xbf16> {graph.name = "to_bf16"}, tensor<4x8xf8E4M3FN> {graph.name = "to_f8E4M3FN"}, tensor<4x8xf8E5M2> {graph.name = "to_f8E5M2"}, tensor<4x8xi8> {graph.name = "to_i8"}, tensor<4x8xui8> {graph.name = "to_ui8"}, tensor<4x8xi32> {graph.name = "to_i32"}) {
    %0:12 = graph.fusion (%arg1, %arg2, %arg3, %arg4, %arg5) {schedules = [#graph.schedule<tile = [1, 256], warps = [1, 4]>]} : (tensor<4x8xf32>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi64>, tensor<4x8xi64>) -> (tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi64>) {
    ^bb0(%arg6: tensor<4x8xf32>, %arg7: tensor<4x8xi32>, %arg8: tensor<4x8xi32>, %arg9: tensor<4x8xi64>, %arg10: tensor<4x8xi64>):
      %2 = graph.sqrt %arg6 : tensor<4x8xf32>
      %3 = graph.log %arg6 : tensor<4x8xf32>
      %4 = graph.and %arg7, %arg8 : tensor<4x8xi32>
      %5 = graph.or %arg7, %arg8 : tensor<4x8xi32>
      %6 = graph.xor %arg7, %arg8 : tensor<4x8xi32>
      %7 = graph.not %arg7 : tensor<4x8xi32>
      %8 = graph.compare eq, %arg7, %arg8 : tensor<4x8xi32>
      %9 = graph.compare ne, %arg7, %arg8 : tensor<4x8xi32>
      %10 = graph.compare le, %arg7, %arg8 : tensor<4x8xi32>
      %11 = graph.compare gt, %arg7, %arg8 : tensor<4x8xi32>
      %12 = graph.compare ge, %arg7, %arg8 : tensor<4x8xi32>
      %13 = graph.philox %arg9, %arg10 : tensor<4x8xi64>
      graph.yield %3, %2, %12, %11, %10, %9, %8, %7, %6, %5, %4, %13 : tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi64>
    }
    %1:32 = graph.fusion (%arg0, %arg1, %arg2, %arg3) {schedules = [#graph.schedule<tile = [1, 512], warps = [1, 4]>]} : (tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xi32>, tensor<4x8xi32>) -> (tensor<4x8xi32>, tensor<4x8xui8>, tensor<4x8xi8>, tensor<4x8xf8E5M2>, tensor<4x8xf8E4M3FN>, tensor<4x8xbf16>, tensor<4x8xf16>, tensor<4x8xi32>, tensor<4x8xf32>, tensor<4x8xi1>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>) {
    ^bb0(%arg6: tensor<4x8xf32>, %arg7: tensor<4x8xf32>, %arg8: tensor<4x8xi32>, %arg9: tensor<4x8xi32>):
      %2 = graph.neg %arg6 : tensor<4x8xf32>
      %3 = graph.abs %arg6 : tensor<4x8xf32>
      %4 = graph.floor %arg6 : tensor<4x8xf32>
      %5 = graph.ceil %arg6 : tensor<4x8xf32>
      %6 = graph.round %arg6 : tensor<4x8xf32>
      %7 = graph.exp %arg6 : tensor<4x8xf32>
      %8 = graph.expm1 %arg6 : tensor<4x8xf32>
      %9 = graph.sin %arg6 : tensor<4x8xf32>
      %10 = graph.cos %arg6 : tensor<4x8xf32>
      %11 = graph.atan %arg6 : tensor<4x8xf32>
      %12 = graph.tanh %arg6 : tensor<4x8xf32>
      %13 = graph.erf %arg6 : tensor<4x8xf32>
      %14 = graph.sigmoid %arg6 : tensor<4x8xf32>
      %15 = graph.log1p %arg7 : tensor<4x8xf32>
      %16 = graph.add %arg6, %arg7 : tensor<4x8xf32>
      %17 = graph.sub %arg6, %arg7 : tensor<4x8xf32>
      %18 = graph.mul %arg6, %arg7 : tensor<4x8xf32>
      %19 = graph.div %arg6, %arg7 : tensor<4x8xf32>
      %20 = graph.rem %arg6, %arg7 : tensor<4x8xf32>
      %21 = graph.max %arg6, %arg7 : tensor<4x8xf32>
      %22 = graph.min %arg6, %arg7 : tensor<4x8xf32>
      %23 = graph.pow %arg7, %arg6 : tensor<4x8xf32>
      %24 = graph.compare lt, %arg8, %arg9 : tensor<4x8xi32>
      %25 = graph.select %24, %arg6, %arg7 : tensor<4x8xf32>
      %26 = graph.bits %arg6 : tensor<4x8xf32> -> tensor<4x8xi32>
      %27 = graph.cast %arg6 : tensor<4x8xf32> -> tensor<4x8xf16>
      %28 = graph.cast %arg6 : tensor<4x8xf32> -> tensor<4x8xbf16>
      %29 = graph.cast %arg6 : tensor<4x8xf32> -> tensor<4x8xf8E4M3FN>
      %30 = graph.cast %arg6 : tensor<4x8xf32> -> tensor<4x8xf8E5M2>
      %31 = graph.cast %arg6 : tensor<4x8xf32> -> tensor<4x8xi8>
      %32 = graph.cast %arg6 : tensor<4x8xf32> -> tensor<4x8xui8>
      %33 = graph.cast %arg6 : tensor<4x8xf32> -> tensor<4x8xi32>
      graph.yield %33, %32, %31, %30, %29, %28, %27, %26, %25, %24, %23, %22, %21, %20, %19, %18, %17, %16, %14, %13, %12, %11, %10, %9, %8, %7, %6, %5, %4, %3, %2, %15 : tensor<4x8xi32>, tensor<4x8xui8>, tensor<4x8xi8>, tensor<4x8xf8E5M2>, tensor<4x8xf8E4M3FN>, tensor<4x8xbf16>, tensor<4x8xf16>, tensor<4x8xi32>, tensor<4x8xf32>, tensor<4x8xi1>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>
    }
    return %1#30, %1#29, %1#28, %1#27, %1#26, %1#25, %1#24, %1#23, %1#22, %1#21, %1#20, %1#19, %1#18, %0#1, %0#0, %1#31, %1#17, %1#16, %1#15, %1#14, %1#13, %1#12, %1#11, %1#10, %0#10, %0#9, %0#8, %0#7, %0#6, %0#5, %1#9, %0#4, %0#3, %0#2, %1#8, %1#7, %0#11, %1#6, %1#5, %1#4, %1#3, %1#2, %1#1, %1#0 : tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi32>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xi1>, tensor<4x8xf32>, tensor<4x8xi32>, tensor<4x8xi64>, tensor<4x8xf16>, tensor<4x8xbf16>, tensor<4x8xf8E4M3FN>, tensor<4x8xf8E5M2>, tensor<4x8xi8>, tensor<4x8xui8>, tensor<4x8xi32>
  }
}
