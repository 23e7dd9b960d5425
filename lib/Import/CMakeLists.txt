tilefuse_library(TilefuseImport PCH core
  SOURCES
    Aten/Aten.cpp Aten/AtenAttentionOps.cpp Aten/AtenLayoutOps.cpp
    Aten/AtenMathOps.cpp Aten/AtenNode.cpp Aten/AtenReductionOps.cpp
    Aten/AtenScatterOps.cpp Aten/AtenWindowOps.cpp Aten/ArrayIndices.cpp
    Builder/Attention.cpp Builder/Composites.cpp Builder/Einsum.cpp
    Builder/Gathers.cpp Builder/GraphBuilder.cpp Builder/KnownSizes.cpp
    Builder/Lengths.cpp Builder/Random.cpp Builder/Reductions.cpp Builder/Windows.cpp
    Onnx/Onnx.cpp Onnx/OnnxFunctions.cpp Onnx/OnnxLayoutOps.cpp Onnx/OnnxMathOps.cpp
    Onnx/OnnxMessages.cpp Onnx/OnnxNode.cpp Onnx/OnnxQuantizedOps.cpp
    Onnx/OnnxReductionOps.cpp Onnx/OnnxTable.cpp Onnx/OnnxTensorFile.cpp
    Onnx/OnnxTensors.cpp Onnx/OnnxWindowOps.cpp
  LINKS TilefuseGraph)
