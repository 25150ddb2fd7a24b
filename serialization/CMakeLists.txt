lamina_add_folder(USES operators LINKS ZLIB::ZLIB LibZip::LibZip PNG::PNG JPEG::JPEG)
