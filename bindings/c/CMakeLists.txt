# Builds the C library with cargo, and installs it with its headers and its CMake and pkg-config files.
cmake_minimum_required(VERSION 3.16)
project(vergence VERSION 0.1.0 LANGUAGES C)
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(VERGENCE_PREBUILT "" CACHE PATH "A folder with libraries that cargo has built already")
set(built "${VERGENCE_PREBUILT}")
if(NOT built)
    set(built "${CMAKE_BINARY_DIR}/cargo/release")
    add_custom_target(vergence_c ALL
        cargo build --release --locked --package vergence-c --target-dir "${CMAKE_BINARY_DIR}/cargo"
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
endif()

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/vergence")
configure_package_config_file(cmake/vergence-config.cmake.in vergence-config.cmake
    INSTALL_DESTINATION "${package}" PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(vergence-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH include_from_pc "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/vergence.pc.in vergence.pc @ONLY)

install(FILES "${built}/libvergence_c.so" "${built}/libvergence_c.a" TYPE LIB)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/vergence-config.cmake" "${CMAKE_CURRENT_BINARY_DIR}/vergence-config-version.cmake"
    DESTINATION "${package}")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/vergence.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
