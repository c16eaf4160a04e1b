weft_layer(transports
  background.cpp
  fabric/connect.cpp
  fabric/datapath.cpp
  fabric/endpoint.cpp
  fabric/library.cpp
  fabric/one_sided.cpp
  fabric/pins.cpp
  fabric/provider.cpp
  fabric/responder.cpp
  fabric/session.cpp
  fabric/survey.cpp
  mapped/cache.cpp
  mapped/catalogue.cpp
  mapped/device_store.cpp
  mapped/directory_store.cpp
  mapped/mapping.cpp
  mapped/pmem.cpp
  mapped/segment.cpp
  mapped/store.cpp
  mapped/window.cpp
  program/batch.cpp
  program/chain.cpp
  program/executor.cpp
  program/image.cpp
  program/inbox.cpp
  program/kernels.cpp
  program/layout.cpp
  program/serve.cpp
  program/shape.cpp
  program/word.cpp
  server/loop.cpp
  server/memory_server.cpp
  server/peer.cpp
  server/registry.cpp
  server/switchboard.cpp
  tether/attachment.cpp
  tether/attachments.cpp
  tether/channel.cpp
  tether/monitor.cpp
  tether/ports.cpp
  tether/socket.cpp
  tether/tether.cpp)
# libfabric is loaded on first need, so only its headers are used here.
target_include_directories(weft_transports SYSTEM PUBLIC ${libfabric_INCLUDE_DIRS})
target_link_libraries(weft_transports PUBLIC weft_base PRIVATE PkgConfig::highway ${CMAKE_DL_LIBS})
# So is libpmem2.
target_include_directories(weft_transports SYSTEM PRIVATE ${pmem2_INCLUDE_DIRS})
