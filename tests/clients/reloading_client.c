/* Loads the library, uses it and unloads it many times, as a host of plug-ins may. */

#include <dlfcn.h>
#include <ingot/ingot.h>
#include <stdio.h>

static int use(void* library) {
  ingot_status (*create)(ingot_network**);
  void (*destroy)(ingot_network*);
  ingot_network* network;
  *(void**)&create = dlsym(library, "ingot_network_create");
  *(void**)&destroy = dlsym(library, "ingot_network_destroy");
  if (!create || !destroy || create(&network) != INGOT_OK) return 0;
  destroy(network);
  return 1;
}

int main(int count, char** words) {
  if (count != 2) return 2;
  for (int round = 0; round < 1000; ++round) {
    void* library = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
    if (!library || !use(library) || dlclose(library) != 0) {
      fprintf(stderr, "round %d failed\n", round);
      return 1;
    }
  }
  return 0;
}
