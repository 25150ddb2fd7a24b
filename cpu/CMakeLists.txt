lamina_add_folder(USES operators)
