foreach(example fashion_mnist own_loop)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE Lamina::lamina)
endforeach()

add_test(NAME example.own_loop COMMAND own_loop)
