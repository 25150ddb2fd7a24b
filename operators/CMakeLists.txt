lamina_add_folder(USES framework)
