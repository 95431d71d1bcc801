// What libtiff calls of JBIG-KIT, which the wheel leaves out as it is under the GPL.
// libtiff asks for the text of any result but 0, and reports it. It then calls none of the others.
#include <stdlib.h>

enum { kFailed = 1 };

void jbg_dec_init(void* state) { (void)state; }
void jbg_dec_free(void* state) { (void)state; }
int jbg_newlen(void) { return kFailed; }
int jbg_dec_in(void) { return kFailed; }
const char* jbg_strerror(void) { return "this package of Ingot does not read JBIG compression"; }

void jbg_dec_getimage(void) { abort(); }
void jbg_dec_getsize(void) { abort(); }
// Ingot writes no TIFF.
void jbg_enc_init(void) { abort(); }
void jbg_enc_out(void) { abort(); }
void jbg_enc_free(void) { abort(); }
