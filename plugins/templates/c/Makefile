# Outweigh looks for the library under the name that is usual on each system.
ifeq ($(OS),Windows_NT)
LIBRARY := brevity.dll
# MinGW may have no `cc`, which is make's default compiler.
ifeq ($(origin CC),default)
CC := gcc
endif
else ifeq ($(shell uname),Darwin)
LIBRARY := libbrevity.dylib
else
LIBRARY := libbrevity.so
endif
CFLAGS ?= -O2 -std=c99 -Wall -Wextra

$(LIBRARY): plugin.c outweigh.h
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -o $@ plugin.c
