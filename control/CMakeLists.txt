# What an application links: the two clients, and the accounting that the embedded one shares with the service.
weft_layer(control
  client/embedded.cpp client/remote.cpp client/renewer.cpp
  redfish/caller.cpp redfish/curl.cpp redfish/json.cpp redfish/names.cpp
  service/composer.cpp service/ledger.cpp)
target_include_directories(weft_control PRIVATE ${CURL_INCLUDE_DIRS} ${OPENSSL_INCLUDE_DIR})
target_link_libraries(weft_control PUBLIC weft_base PRIVATE Boost::headers nlohmann_json::nlohmann_json)

# What only weftd links: the service and the agents.
weft_layer(control_daemon
  agents/cxl.cpp agents/enrolment.cpp agents/hardware.cpp agents/hardware_tree.cpp
  agents/memory_tree.cpp agents/pool_agent.cpp agents/pool_tree.cpp agents/storage_tree.cpp
  redfish/loop.cpp redfish/protocol.cpp redfish/resources.cpp redfish/tls.cpp
  service/accounts.cpp service/actions.cpp service/agent_link.cpp service/aggregation.cpp service/broker.cpp
  service/crawl.cpp service/estate.cpp service/service.cpp service/sqlite_store.cpp
  service/state_directory.cpp service/tree.cpp)
target_link_libraries(weft_control_daemon
  PUBLIC weft_control nlohmann_json::nlohmann_json
  PRIVATE Boost::headers OpenSSL::SSL SQLite::SQLite3 PkgConfig::devices)
