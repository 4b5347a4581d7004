/* What the stand-in libraries share. AT_LOAD is a statement to run when the library is opened. */
#pragma once

#include <signal.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION 12040
#endif

#ifdef AT_LOAD
__attribute__((constructor)) static void misbehave(void) { AT_LOAD; }
#endif
