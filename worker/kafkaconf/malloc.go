package kafkaconf

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void return_large_blocks(void) { mallopt(M_MMAP_THRESHOLD, 256 * 1024); }
#else
static void return_large_blocks(void) {}
#endif
*/
import "C"

// Left to itself, glibc raises this threshold and then keeps freed fetch buffers in each thread's arena,
// so that librdkafka holds several times what its settings allow.
func init() { C.return_large_blocks() }
