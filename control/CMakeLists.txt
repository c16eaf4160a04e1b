# What an application links: the two clients, and the accounting that the embedded one shares with the service.
weft_layer(control
  client/embedded.cpp client/remote.cpp client/renewer.cpp
  redfish/caller.cpp redfish/json.cpp
  service/composer.cpp service/ledger.cpp service/names.cpp)
target_link_libraries(weft_control
  PUBLIC weft_base
  PRIVATE CURL::libcurl OpenSSL::Crypto nlohmann_json::nlohmann_json)
