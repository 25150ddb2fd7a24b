foreach(example autoencoder draw_shapes fashion_mnist forecast gan own_activation own_loop)
    lamina_add_executable(${example} ${example}.cpp)
endforeach()

add_test(NAME example.forecast COMMAND forecast ${CMAKE_CURRENT_SOURCE_DIR}/sales.csv sales)
add_test(NAME example.gan COMMAND gan)
add_test(NAME example.own_activation COMMAND own_activation)
add_test(NAME example.own_loop COMMAND own_loop)
