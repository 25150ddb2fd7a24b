lamina_add_folder(LINKS Eigen3::Eigen nlohmann_json::nlohmann_json fmt::fmt OpenMP::OpenMP_CXX Threads::Threads)
