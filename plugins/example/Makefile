# Outweigh looks for the library under the name that is usual on each system.
ifeq ($(OS),Windows_NT)
LIBRARY := example.dll
# MinGW may have no `cc`, which is make's default compiler.
ifeq ($(origin CC),default)
CC := gcc
endif
else ifeq ($(shell uname),Darwin)
LIBRARY := libexample.dylib
else
LIBRARY := libexample.so
endif
CFLAGS ?= -O2 -std=c99 -Wall -Wextra

$(LIBRARY): example.c ../include/outweigh.h
	$(CC) $(CFLAGS) -I../include -shared -fPIC -fvisibility=hidden -o $@ example.c
