# The target pennon_jni, where a JDK is found: the library that the Spark connector carries, in
# <build>/spark/native/lib.
find_program(PENNON_JAVAC javac HINTS ENV JAVA_HOME PATH_SUFFIXES bin)
get_filename_component(javac "${PENNON_JAVAC}" REALPATH)
get_filename_component(jdk_programs "${javac}" DIRECTORY)
# FindJNI would also ask for the AWT and JVM libraries, which a headless JDK may lack.
find_path(PENNON_JNI_INCLUDE jni.h HINTS ENV JAVA_HOME ${jdk_programs}/.. PATH_SUFFIXES include
          DOC "The folder that holds a JDK's jni.h")
if(NOT PENNON_JNI_INCLUDE)
  return()
endif()
string(TOLOWER ${CMAKE_SYSTEM_NAME} system)

file(GLOB jni_sources CONFIGURE_DEPENDS *.c)
add_library(pennon_jni SHARED ${jni_sources})
target_include_directories(pennon_jni SYSTEM PRIVATE ${PENNON_JNI_INCLUDE}
                           ${PENNON_JNI_INCLUDE}/${system})
target_link_libraries(pennon_jni PRIVATE pennon::static)
set_target_properties(pennon_jni PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)
file(GENERATE OUTPUT lib/files.txt CONTENT "$<TARGET_FILE_NAME:pennon_jni>\n")
if(NOT APPLE)
  # Our threads and the batches that other engines hold may outlive the class loader.
  target_link_options(pennon_jni PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
endif()
