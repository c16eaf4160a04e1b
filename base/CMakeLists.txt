weft_layer(base config.cpp config_file.cpp config_keys.cpp descriptor.cpp error.cpp files.cpp host.cpp
                installation.cpp label.cpp log.cpp
                migration.cpp places.cpp secret.cpp shared_library.cpp text.cpp topology.cpp units.cpp)
target_link_libraries(weft_base
  PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog PkgConfig::hwloc PkgConfig::sodium PkgConfig::toml)
set_property(SOURCE installation.cpp PROPERTY COMPILE_DEFINITIONS WEFT_BIN_TO_HELPERS="${weft_bin_to_helpers}"
  WEFT_BIN_TO_LIBRARIES="${weft_bin_to_libraries}" WEFT_BIN_TO_PLUGINS="${weft_bin_to_plugins}")
