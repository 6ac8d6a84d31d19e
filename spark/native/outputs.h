/* A split's output as the bytes of an Arrow IPC stream, on its way to the final step in another
 * JVM. */
#ifndef PENNON_JNI_OUTPUTS_H
#define PENNON_JNI_OUTPUTS_H

#include "call.h"

/* Reads the stream to its end. */
jbyteArray output_write(jni_call *call, pennon_stream *stream);

/* *out owns a copy of the bytes. After a failure it is left as it was. */
void output_read(jni_call *call, jbyteArray bytes, struct ArrowArrayStream *out);

#endif
