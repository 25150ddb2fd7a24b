lamina_add_folder(USES operators LINKS FastFloat::fast_float ZLIB::ZLIB)
