lamina_add_folder(USES operators LINKS FastFloat::fast_float ZLIB::ZLIB)
if(LAMINA_HAS_ONNX)
    lamina_add_onnx_schema(lamina_serialization_onnx)
endif()
