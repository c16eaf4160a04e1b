# What an application links: the two clients, and the accounting that the embedded one shares with the service.
weft_layer(control
  client/embedded.cpp client/event_reader.cpp client/remote.cpp client/renewer.cpp
  redfish/caller.cpp redfish/curl.cpp redfish/json.cpp redfish/names.cpp redfish/origin.cpp redfish/request_json.cpp
  service/composer.cpp service/ledger.cpp service/policy.cpp)
target_include_directories(weft_control PRIVATE ${CURL_INCLUDE_DIRS} ${OPENSSL_INCLUDE_DIR})
target_link_libraries(weft_control PUBLIC weft_base PRIVATE Boost::headers nlohmann_json::nlohmann_json)

if(NOT WEFT_BUILD_TOOLS)
  return()
endif()

file(READ service/foreign/shapes.json shapes)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS service/foreign/shapes.json)
configure_file(service/foreign/shapes_text.cpp.in shapes_text.cpp @ONLY)

# What only weftd links: the service and the agents.
weft_layer(control_daemon
  agents/cxl.cpp agents/enrolment.cpp agents/hardware.cpp agents/hardware_tree.cpp
  agents/memory_tree.cpp agents/pool_agent.cpp agents/pool_tree.cpp agents/power_switch.cpp agents/roles.cpp
  agents/storage_tree.cpp
  agents/infiniband/agent.cpp agents/infiniband/opensm.cpp agents/infiniband/subnet.cpp agents/infiniband/tree.cpp
  redfish/loop.cpp redfish/protocol.cpp redfish/resources.cpp redfish/tls.cpp
  service/actions.cpp service/broker.cpp service/estate.cpp service/reconciliation.cpp service/service.cpp
  service/drains.cpp service/followers.cpp service/sqlite_store.cpp service/state_directory.cpp service/tree.cpp
  service/partitions.cpp service/power.cpp service/warden.cpp
  service/access/accounts.cpp service/access/passwords.cpp service/access/sessions.cpp
  service/access/tenants.cpp
  service/agents/agent_link.cpp service/agents/aggregation.cpp service/agents/atlas.cpp
  service/agents/crawl.cpp service/agents/listener.cpp service/agents/uploads.cpp
  service/composition/blocks.cpp service/composition/builder.cpp service/composition/composition.cpp
  service/composition/jobs.cpp service/composition/planner.cpp service/composition/planner_jobs.cpp
  service/composition/planner_systems.cpp
  service/composition/reservations.cpp
  service/events/audit.cpp service/events/chronicle.cpp service/events/delivery.cpp service/events/filter.cpp
  service/events/metrics.cpp service/events/subscriptions.cpp service/events/telemetry.cpp
  service/foreign/catalogue.cpp service/foreign/envoy.cpp service/foreign/forwarding.cpp
  service/foreign/peer.cpp service/foreign/shapes.cpp service/foreign/survey.cpp service/foreign/works.cpp
  service/replicas/database.cpp service/replicas/deployment.cpp service/replicas/postgres.cpp
  service/replicas/relay.cpp service/replicas/replica.cpp service/replicas/seat.cpp
  service/web/metadata.cpp service/web/patch.cpp service/web/query.cpp service/web/root.cpp
  service/web/router.cpp service/web/tasks.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/shapes_text.cpp)
set_source_files_properties(service/web/root.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft_control_daemon
  PUBLIC weft_control nlohmann_json::nlohmann_json
  PRIVATE Boost::headers OpenSSL::SSL SQLite::SQLite3 PkgConfig::devices PkgConfig::libpq PkgConfig::sodium
          ${IBMAD_LIBRARY} ${IBUMAD_LIBRARY})
# Its time goes to TLS, JSON and the store. More optimisation than this doubles its build for little.
target_compile_options(weft_control_daemon PRIVATE $<$<CONFIG:Release>:-O1>)
