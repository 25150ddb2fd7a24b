lamina_add_folder(USES operators LINKS OneDNN::OneDNN)
