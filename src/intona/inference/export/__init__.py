"""A bundle as one ONNX file. Each `*_graph` module restates the module that it is named after."""
