SUFFIX := $(if $(filter Darwin,$(shell uname)),dylib,so)
CFLAGS ?= -O2 -std=c99 -Wall -Wextra

libbrevity.$(SUFFIX): plugin.c outweigh.h
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -o $@ plugin.c
