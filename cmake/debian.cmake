# The .deb that `make deb` builds. It depends on the libraries of the release that it was built on.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Ingot project")
set(CPACK_PACKAGE_DESCRIPTION
    "Builds Caffe and ONNX models into tuned engines, and runs them. This package has
the ingot command, the C++ libraries and headers, and the layer for programs
that were written for TensorRT.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
