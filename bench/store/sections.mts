import type { Section } from '../rig.mts';
import { dashboard } from './dashboard.mts';
import { operations } from './operations.mts';
import { polls } from './polls.mts';
import { seedStores } from './seed.mts';

export const store = Object.entries({ polls, dashboard, operations }).map(
	([name, measure]): Section => ({
		name: `store:${name}`,
		measure: (rig) => seedStores(rig).then(() => measure(rig)),
	}),
);
