/* Adapters of the model that the guest's kernel drives, through /dev/softib. */
#pragma once

#include "tests/model/model.h"

/* Returns the descriptor to poll, or exits. */
int cards_open(void);
/* Serves one message from the kernel, and returns false if there was none. */
bool cards_receive(void);
/* Tells the kernel what has changed at its ports. */
void cards_publish(void);

/* Both serve the kernel until it has finished. An adapter that is not plugged in has no power. */
bool cards_plug(struct model_node *adapter, bool is_virtual, struct error *error);
bool cards_unplug(struct model_node *adapter, struct error *error);

/* main.c: runs the model and the cards until something has happened. */
void serve_once(void);
