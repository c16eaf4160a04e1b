weft_layer(base error.cpp)
target_link_libraries(weft_base PUBLIC fmt::fmt Threads::Threads)
